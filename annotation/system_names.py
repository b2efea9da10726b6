"""Well-known models and vendors. A study copies this list when it is created, so a change here alters no mapper."""

# Each of these is also a word, a person or a place.
AMBIGUOUS = (
    *("Amazon", "Apple", "Bard", "Bing", "Claude", "Copilot", "Falcon", "Gemini", "Gemma", "Google", "Granite"),
    *("Haiku", "Kimi", "Llama", "Meta", "Microsoft", "Mistral", "Nova", "Opus", "Perplexity", "Phi", "Sonnet"),
    *("Titan", "Yi"),
)
WELL_KNOWN = (
    *AMBIGUOUS,
    *("AI21", "Alibaba", "Anthropic", "Baichuan", "Baidu", "ChatGLM", "ChatGPT", "Cohere", "Command R", "DeepMind"),
    *("DeepSeek", "Ernie Bot", "GLM", "GPT", "Grok", "HuatuoGPT", "IBM", "Le Chat", "Med-PaLM", "MedGemma", "Meditron"),
    *("MiniMax", "Mixtral", "Moonshot AI", "Nemotron", "NVIDIA", "OLMo", "OpenAI", "OpenBioLLM", "OpenEvidence"),
    *("Qwen", "SmolLM", "Tencent", "Tongyi Qianwen", "Vicuna", "xAI", "Zhipu"),
)
HARNESSES = ("Aider", "Claude Code", "Cline", "Codex", "Gemini CLI", "OpenCode", "OpenHands", "SWE-agent", "Terminus")
