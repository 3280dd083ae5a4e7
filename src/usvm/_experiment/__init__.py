"""The experiment that compares an SVM with a U-SVM, and what it found, as plain results."""
