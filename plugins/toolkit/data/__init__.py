"""Reading records, chats and text from users' files."""

from reasonlab.plugins.toolkit.data.chats.conversations import is_chat, messages_in, read_chat
from reasonlab.plugins.toolkit.data.chats.exchange import Exchange
from reasonlab.plugins.toolkit.data.chats.messages import names_tool_use, read_messages
from reasonlab.plugins.toolkit.data.chats.parts import content_of
from reasonlab.plugins.toolkit.data.chats.spans import join_spans, spans_in
from reasonlab.plugins.toolkit.data.gsm8k import gsm8k_problem, with_worked_solution
from reasonlab.plugins.toolkit.data.records import Row, field_name
from reasonlab.plugins.toolkit.data.rows import read_rows
from reasonlab.plugins.toolkit.data.texts import read_text
from reasonlab.plugins.toolkit.data.timelines import timeline

__all__ = [
    "Exchange",
    "Row",
    "content_of",
    "field_name",
    "gsm8k_problem",
    "is_chat",
    "join_spans",
    "messages_in",
    "names_tool_use",
    "read_chat",
    "read_messages",
    "read_rows",
    "read_text",
    "spans_in",
    "timeline",
    "with_worked_solution",
]
