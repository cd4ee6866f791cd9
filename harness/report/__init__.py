"""Results for people and programs: terminal, HTML, Markdown, JUnit and tables."""
