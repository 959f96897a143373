"""The default model: groups of copies, a blend of models, and its calibration."""
