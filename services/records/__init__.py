"""Reading, writing, following and waiting for records of any kind."""
