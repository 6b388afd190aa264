"""Model folders, the engines that run them, export and quantisation."""
