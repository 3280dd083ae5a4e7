"""The published experiments, rerun through the public interface: python -m reproductions --help"""
