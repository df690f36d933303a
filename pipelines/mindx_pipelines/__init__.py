"""Studies, their DAG, the engines that run it, and the command line."""
