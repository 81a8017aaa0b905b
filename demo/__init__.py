"""The Gradio app: a view of run folders, over the `nanogpt` core."""
