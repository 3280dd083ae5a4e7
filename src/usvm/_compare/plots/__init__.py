"""Histograms of decision values, and the display of user-supplied names. Matplotlib is imported lazily."""
