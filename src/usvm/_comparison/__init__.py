"""The experiment that compares an SVM with a U-SVM, and its result as plain data."""
