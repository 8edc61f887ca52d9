function require_real(x, name)
    if any(imag(x(:)))
        error('fast:complex', '%s has complex entries, and this identity is for real ones. Declare it complex', name);
    end
end
