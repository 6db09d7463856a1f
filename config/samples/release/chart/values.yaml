greeting: Hi
