"""A simulated forward-looking sonar over seabeds and harbours, with exact poses."""
