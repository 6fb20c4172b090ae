"""The parts of scripts/gpu. They travel with it, and need nothing but Python 3.10."""
