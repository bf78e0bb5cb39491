"""Starting, confining and limiting a candidate's process."""
