# A first run, and Binder: these are the notebooks' own defaults, so nothing is set here.
