"""The edge market of Tütüncüoğlu and Dán: its settings, its terms and its messages."""
