"""What both jobs share: errors, files, media, model folders, engines, training, tuning and reports."""
