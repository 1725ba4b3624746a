"""Speed and accuracy beside the peers. Run each as `python -m benchmarks.NAME`."""
