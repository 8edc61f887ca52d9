function require_dense(x, declaration)
    if issparse(x)
        error('fast:sparse', 'an input is sparse, but this identity is for a dense one. Declare it as "%s"', declaration);
    end
end
