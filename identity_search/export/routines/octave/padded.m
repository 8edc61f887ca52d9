function y = padded(x, before, after)
    % With rows of zeros at both ends.
    y = cat(1, zeros(with_rows(x, before), class(x)), x, zeros(with_rows(x, after), class(x)));
end
