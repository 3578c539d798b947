"""The linear score of a proposal, with a column for each `Hypothesis`. Written by `python -m training.unsupervised`."""

COEFFICIENTS = {
    "relative_votes": (7.1, 6.3, 6.58),
    "peak_votes": (-3.12, 1.98, -0.01),
    "enclosing_votes": (9.01, -0.36, 10.87),
    "undersize": (-5.57, -6.95, -2.24),
    "oversize": (-3.76, -2.82, 2.38),
    "frame_margin": (-0.44, 5.08, 6.86),
    "iris_asymmetry": (-3.33, -0.89, -4.54),
    "iris_level": (-1.89, 1.48, 9.43),
    "sclera_contrast": (-7.35, -3.72, -7.92),
    "centre_level": (-4.64, -1.01, -3.43),
    "centre_contrast": (-0.13, -0.05, -0.19),
    "lash_line_contrast": (1.7, 2.62, 1.54),
    "skin_contrast": (4.03, 4.38, 4.33),
    "sclera_shading": (0.83, 2.03, 3.33),
    "skin_redness": (-3.46, 15.73, -11.62),
    "sclera_whiteness": (11.71, 12.19, -0.78),
    "sclera_redness": (-1.5, -3.86, -11.11),
    "iris_colour_contrast": (11.22, 1.27, 7.39),
    "limbus_step": (0.6, 1.28, 1.25),
    "glint": (3.56, 1.2, 6.24),
    "central_glint": (-0.53, 1.65, 10.18),
    "glint_offset": (-6.14, -2.32, -18.37),
    "glint_surround": (-5.44, -2.36, 1.58),
    "iris_variation": (-1.42, -0.22, -1.55),
    "pupil_votes": (3.97, 0.0, 1.81),
    "pupil_offset": (-3.33, 0.0, -2.37),
    "pupil_undersize": (-1.72, 0.0, 3.99),
    "pupil_oversize": (-1.21, 0.0, 1.1),
}
INTERCEPTS = (-2.42, -15.1, -31.35)
# What the crop features add for a clear iris.
MAX_CROP_SCORES = (5.05, 1.74, 22.63)
