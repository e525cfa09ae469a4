"""An instruct model of 1.7B weights, taught through a LoRA."""
