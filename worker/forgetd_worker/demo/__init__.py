"""`forgetd demo`: the main job from end to end, on invented people."""
