# The MIND paper's mortality study, on MIMIC-III, MIMIC-IV or their MEDS form.
name: mortality
