function y = without_core(x)
    % Drop the first two axes, which have length 1.
    shape = size(x);
    y = reshape(x, [shape(3:end), 1, 1]);
end
