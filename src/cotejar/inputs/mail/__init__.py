"""Messages with a sender and a date: mail, from files or a server, and chats."""
