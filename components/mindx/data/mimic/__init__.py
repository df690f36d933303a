"""The mortality task of Harutyunyan et al. (2019), for every form of MIMIC."""
