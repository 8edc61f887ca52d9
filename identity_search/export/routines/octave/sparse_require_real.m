function sparse_require_real(x, name)
    require_real(nonzeros(x), name);
end
