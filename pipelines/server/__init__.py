"""OpenAI's transcription API on the offline pipeline."""
