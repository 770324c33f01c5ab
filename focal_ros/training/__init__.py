"""All that makes a shipped weight or threshold. Nothing at run time imports it."""
