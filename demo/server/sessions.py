"""Gradio copies the whole layout for each page, to hold its state. Ours is in the browser, so one will do."""

import gradio as gr
from gradio.state_holder import SessionState, StateHolder


class OneSession(StateHolder):
    """It lists no session, so Gradio's deep links cannot ask for the last reply that it has noted."""

    def __init__(self, blocks: gr.Blocks) -> None:
        super().__init__()
        self.set_blocks(blocks)
        self.session = SessionState(blocks)

    def __getitem__(self, session_id: str) -> SessionState:
        return self.session


def share_one_session(blocks: gr.Blocks) -> None:
    """A copy holds up the server for up to 30 ms, and takes 0.4 MB that it does not give back."""
    blocks.server_app.state_holder = OneSession(blocks)
