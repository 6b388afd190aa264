"""The depth networks: encoders and one decoder, combined by configuration."""
