"""DocVXQA (Souibgui et al., ICML 2025) and the two models that it runs on. Start reading at `losses` and `step`."""
