"""The pages, plots and wording of reports."""
