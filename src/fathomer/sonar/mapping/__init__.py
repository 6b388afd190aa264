"""Registration, odometry, navigation and mosaics."""
