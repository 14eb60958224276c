"""The book pipeline: check parameters, execute with papermill, render with Jupyter Book."""
