"""`toll`, the default offloading policy."""
