# The mortality study on the open data of the PhysioNet/CinC Challenge 2012.
name: physionet2012
cohort:
  source: physionet2012
