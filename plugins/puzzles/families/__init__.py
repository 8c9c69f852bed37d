"""Three families of problems that scale from one step to a thousand, in many wordings."""
