"""The experiment that compares an SVM with a U-SVM, what it found, and the diagnosis that explains it."""
