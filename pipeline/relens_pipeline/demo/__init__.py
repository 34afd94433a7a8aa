"""Generated road scenes, and a tour of relens on them."""
