"""The grid on the CPU back end: each case beside a plain read of its bytes, and beside NumPy."""
