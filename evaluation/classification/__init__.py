"""Classification on the UCR and UEA archives and on six few-label tasks, beside peers."""
