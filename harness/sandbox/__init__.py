"""Places to run the driver. A back end installs what is needed and starts one process in it."""
