"""The compiled core of LWPR: receptive fields packed in one array, and kernels that use it."""
