"""The eye stage: head pose, eye contact and glances from face landmarks."""
