function y = fourier_convolution(c, x, starts, counts)
    % The sum over j of c(start + i - j) * x(j), on axes so long that nothing wraps round.
    is_real = isreal(c) && isreal(x);
    are_whole = isequal(c, round(c)) && isequal(x, round(x));
    for axis = 1:numel(starts)
        total = 2^nextpow2(size(c, axis) + size(x, axis) - 1);
        c = transformed(c, total, axis);
        x = transformed(x, total, axis);
    end
    y = c .* x;
    for axis = find(size(y, 1:numel(starts)) > 1)
        y = ifft(y, [], axis);
    end
    if is_real
        y = real(y);
    end
    if are_whole  % a count may yet be compared with 0
        y = round(y);
    end
    y = framed(y, starts, counts);
end
