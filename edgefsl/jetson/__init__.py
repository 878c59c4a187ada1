"""What a Jetson says about itself. It needs only the standard library, and no root."""
