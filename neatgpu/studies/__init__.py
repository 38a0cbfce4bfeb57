"""Many runs of one task, over seeds and variants of the settings, and what they add up to."""
