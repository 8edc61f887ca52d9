"""Turn a slow sum into an exactly equal formula of lower complexity."""
