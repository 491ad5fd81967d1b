"""One fit, in the order in which it runs.

- `parameters` validates the settings, and `methods` applies them to the presets.
- `fit` reserves and samples rows, runs the search, and refits its choice.
- `search` holds the presets, the race among them, and cross-validation.
- `fold` screens one set of training rows, a fold's or all of them, after `preprocess` maps them.
- `problem` binds the loss to those rows, and has the solver minimize it at one `alpha`.
- `postfit` estimates what needs the final metric: the predictor, the audit and the calibrations.
"""
