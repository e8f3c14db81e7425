"""One module per subject, each with `rows(data)`, which yields `timing.Row`s."""
