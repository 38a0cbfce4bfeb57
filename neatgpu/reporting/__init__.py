"""What people see of a run: its display, plots, report and videos."""
