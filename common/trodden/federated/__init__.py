"""What devices and the server share: messages, the blocks of an update, and enrolment."""
