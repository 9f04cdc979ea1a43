"""One module for each section, with a one-line docstring and a function `run(bench: Bench) -> None`."""
