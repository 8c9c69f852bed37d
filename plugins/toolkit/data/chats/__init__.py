"""Reading chats. Each layout has a small adapter, and all of them lead to one list of messages.

`messages` reads a list of messages with the adapters of APIs and frameworks. `conversations` finds
those lists in a record and adds the calls that are written as `text`. `spans` joins the spans of
`otel` and `langfuse` into conversations.
"""
