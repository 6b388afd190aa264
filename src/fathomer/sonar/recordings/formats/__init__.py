"""The sonars' own files and ROS messages. `table` lists them."""
